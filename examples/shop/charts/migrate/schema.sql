create table if not exists products (
  name text primary key,
  cents integer not null check (cents > 0)
);

insert into products values ('Sea chart', 2400), ('Brass compass', 5900), ('Rope, 10 m', 1200)
on conflict do nothing;

do 'begin create role visitor; exception when duplicate_object then null; end';
grant select on products to visitor;
