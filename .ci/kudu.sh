# Fetches the test binary that Kudu's makers publish, and their Java client, which checks our rows and is the benchmark's peer.
need_packages maven default-jdk-headless openssl unzip

kudu_version=1.18.1
kudu_sha256=0185716d1ae755f8aae09a049e9271c5f7d24ae432a8d9b7cddfb620c17903ff
export KUDU_HOME="$PWD/.cache/kudu-binary-$kudu_version-linux-x86_64"

fetch_jar() {
  mvn -q -B dependency:copy -Dartifact="$1" -DoutputDirectory="$2"
}

if [ ! -e "$KUDU_HOME/complete" ]; then
  mkdir -p .cache
  fetch_jar "org.apache.kudu:kudu-binary:$kudu_version:jar:linux-x86_64" "$PWD/.cache"
  echo "$kudu_sha256  $KUDU_HOME.jar" | sha256sum --check --quiet
  unzip -q -o "$KUDU_HOME.jar" -x 'META-INF/*' -d .cache
  chmod +x "$KUDU_HOME"/bin/*
  for jar in "org.apache.kudu:kudu-client:$kudu_version" com.stumbleupon:async:1.4.1 org.slf4j:slf4j-{api,nop}:1.7.36; do
    fetch_jar "$jar" "$KUDU_HOME/java"
  done
  touch "$KUDU_HOME/complete"
fi
