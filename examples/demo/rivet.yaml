# `make demo` makes shop.db and runs this config. Paths are relative to this file.
source:
  type: sqlite
  url: "sqlite:shop.db"
  environment: local # read at full speed: there is no production load to spare

exports:
  # A whole table, as Parquet with zstd (the defaults).
  - name: orders
    table: orders
    destination: {type: local, path: out/orders}

  # The result of a query, as CSV.
  - name: orders_by_country
    query: |
      SELECT c.country, count(*) AS orders, sum(o.quantity) AS items
      FROM orders o JOIN customers c ON c.id = o.customer_id
      GROUP BY c.country
    format: csv
    destination: {type: local, path: out/orders_by_country}
