# Prometheus, promtool and Chromium, for the tests of the monitors.
need_packages prometheus chromium
