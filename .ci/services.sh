# Redis, for the tenants example and the recipes.
# The package would start it as a service; the tests start their own on loopback.
(
  if [ ! -e /usr/sbin/policy-rc.d ]; then
    printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
    chmod +x /usr/sbin/policy-rc.d
    trap 'rm /usr/sbin/policy-rc.d' EXIT
  fi
  need_packages redis-server
)
