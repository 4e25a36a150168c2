CREATE TABLE customers (
    id      INTEGER PRIMARY KEY,
    name    TEXT NOT NULL,
    country TEXT NOT NULL
);

CREATE TABLE orders (
    id          INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers,
    quantity    INTEGER NOT NULL,
    price       REAL NOT NULL,
    coupon      TEXT,
    ordered_at  TIMESTAMP NOT NULL
);

WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
INSERT INTO customers
SELECT i, 'Customer ' || i, substr('BRDEFRINJPUAUS', 1 + 2 * (i % 7), 2) FROM n;

WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
INSERT INTO orders
SELECT i, 1 + i * 7919 % 1000, 1 + i % 9, (199 + i * 31 % 20000) / 100.0,
       CASE WHEN i % 10 = 0 THEN 'SAVE' || (5 + i % 25) END,
       datetime('2026-01-01', (i * 5) || ' minutes')
FROM n;
