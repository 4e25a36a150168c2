-- 200 tables of 900 to 1,100 rows, at any scale. Exporting them all measures what each export costs.
SELECT setseed(0.42);
SELECT format('CREATE TABLE small_%s (
                   id bigint PRIMARY KEY, name text NOT NULL, quantity int, price numeric(10,2) NOT NULL,
                   is_active boolean NOT NULL, updated_at timestamptz NOT NULL)', n),
       format($$INSERT INTO small_%s
                SELECT g, 'Item ' || md5(random()::text), CASE WHEN random()<0.8 THEN (random()*500)::int END,
                       round((random()^2*2000)::numeric, 2), random()<0.9,
                       timestamptz '2025-01-01 00:00+00' + random() * interval '365 days'
                FROM generate_series(1, %s) g$$, n, 900+n)
FROM generate_series(1, 200) n \gexec

VACUUM (FREEZE, ANALYZE);
