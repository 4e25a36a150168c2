source:
  type: numbers
  environment: local
  numbers: {rows: 250000}

exports:
  - name: numbers
    table: numbers
    mode: chunked
    parallel: 2
    destination: {type: local, path: out}
