-- For each tenant, in a database named tenant_NAME.
create table payments (id text primary key, total integer not null);
create table account (balance bigint not null);
insert into account values (0);
