# MIT Kerberos for a throwaway KDC, a library that skews a process's clock, and Apache Thrift's Java library.
# The packages would start a KDC as a service on every address; the tests start their own on loopback.
(
  if [ ! -e /usr/sbin/policy-rc.d ]; then
    printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
    chmod +x /usr/sbin/policy-rc.d
    trap 'rm /usr/sbin/policy-rc.d' EXIT
  fi
  need_packages krb5-kdc krb5-admin-server krb5-user faketime iproute2 maven default-jdk-headless openssl
)

for jar in org.apache.thrift:libthrift:0.22.0 org.slf4j:slf4j-{api,nop}:1.7.36; do
  mvn -q -B dependency:copy -Dartifact="$jar" -DoutputDirectory="$PWD/.cache/libthrift-0.22.0"
done
