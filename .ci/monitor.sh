# Prometheus, promtool and Chromium, for the tests of the monitors.
# The package would start Prometheus as a service on every address; the tests start their own on loopback.
(
  if [ ! -e /usr/sbin/policy-rc.d ]; then
    printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
    chmod +x /usr/sbin/policy-rc.d
    trap 'rm /usr/sbin/policy-rc.d' EXIT
  fi
  need_packages prometheus chromium
)
