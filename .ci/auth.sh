# MIT Kerberos for a throwaway KDC, a library that skews a process's clock, and Apache Thrift's Java library.
need_packages krb5-kdc krb5-admin-server krb5-user faketime iproute2 maven default-jdk-headless openssl

for jar in org.apache.thrift:libthrift:0.22.0 org.slf4j:slf4j-{api,nop}:1.7.36; do
  mvn -q -B dependency:copy -Dartifact="$jar" -DoutputDirectory="$PWD/.cache/libthrift-0.22.0"
done
