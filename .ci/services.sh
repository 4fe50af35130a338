# Redis, for the tenants example and the recipes.
need_packages redis-server
