# The Thrift compiler with its Python and C++ runtimes, and a newer compiler, whose output differs.
need_packages thrift-compiler python3-thrift libthrift-dev libevent-dev libboost-dev libssl-dev g++ openssl

export THRIFT_NEWER_COMPILER="$PWD/.cache/thrift-0.22/bin/thrift"
if [ ! -x "$THRIFT_NEWER_COMPILER" ]; then
  micromamba create -q -y -p "$PWD/.cache/thrift-0.22" --override-channels -c conda-forge thrift-compiler=0.22
fi
