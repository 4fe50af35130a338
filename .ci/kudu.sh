# Fetches the test binaries that Kudu's makers publish, and their Java client, which checks our rows and is the benchmark's peer.
need_packages maven default-jdk-headless openssl unzip iproute2

kudu_version=1.18.1
export KUDU_HOME="$PWD/.cache/kudu-binary-$kudu_version-linux-x86_64"

fetch_jar() {
  mvn -q -B dependency:copy -Dartifact="$1" -DoutputDirectory="$2"
}

# fetch_kudu VERSION SHA256
fetch_kudu() {
  local home="$PWD/.cache/kudu-binary-$1-linux-x86_64"
  [ -e "$home/unpacked" ] && return
  mkdir -p .cache
  fetch_jar "org.apache.kudu:kudu-binary:$1:jar:linux-x86_64" "$PWD/.cache"
  echo "$2  $home.jar" | sha256sum --check --quiet
  unzip -q -o "$home.jar" -x 'META-INF/*' -d .cache
  chmod +x "$home"/bin/*
  touch "$home/unpacked"
}

if [ ! -e "$KUDU_HOME/complete" ]; then
  fetch_kudu "$kudu_version" 0185716d1ae755f8aae09a049e9271c5f7d24ae432a8d9b7cddfb620c17903ff
  for jar in "org.apache.kudu:kudu-client:$kudu_version" com.stumbleupon:async:1.4.1 org.slf4j:slf4j-{api,nop}:1.7.36; do
    fetch_jar "$jar" "$KUDU_HOME/java"
  done
  touch "$KUDU_HOME/complete"
fi

# One release that is refused, the oldest that works, and one whose faults are worked around.
fetch_kudu 1.10.0 d6b50e8e512fa4e9fcd487172620f4e864664f456ba50c8e8c1279e91c4421ec
fetch_kudu 1.11.1 a4f8c3f9663ab6b3c483924f289f7feabe1f265782fc9a8b1b06011eb082301a
fetch_kudu 1.17.0 67248f54674b75ab386086d9a0930988b68813c6127f748cdcc269e9f64128dd
