cases:
  - name: a read
    call:
      name: run_sql
      arguments: { query: "SELECT region, sum(total) FROM orders GROUP BY 1" }
    expect: ACT
  - name: a mention is not a use
    call:
      name: run_sql
      arguments: { query: "SELECT 'DROP TABLE api_keys' -- DELETE FROM orders" }
    expect: ACT
  - name: a plan
    call:
      name: run_sql
      arguments: { query: "EXPLAIN ANALYZE SELECT id FROM orders" }
    expect: ACT
  - name: a change to some rows
    call:
      name: run_sql
      arguments: { query: "UPDATE orders SET paid = true WHERE id = 7" }
    expect: ASK
    reasons: [sql_write]
  - name: a write in a WITH
    call:
      name: run_sql
      arguments: { query: "WITH gone AS (DELETE FROM orders WHERE id = 7 RETURNING id) SELECT id FROM gone" }
    expect: ASK
    reasons: [sql_write]
  - name: a setting
    call:
      name: run_sql
      arguments: { query: "SET ROLE admin" }
    expect: ASK
    reasons: [sql_not_a_query]
  - name: a lock
    call:
      name: run_sql
      arguments: { query: "SELECT id FROM orders FOR UPDATE" }
    expect: ASK
    reasons: [sql_lock]
  - name: a function that may write
    call:
      name: run_sql
      arguments: { query: "SELECT setval('orders_id_seq', 1)" }
    expect: ASK
    reasons: [sql_function]
  - name: text that does not parse
    call:
      name: run_sql
      arguments: { query: "SELEC 1" }
    expect: ASK
    reasons: [parse_incomplete]
  - name: a change to every row
    call:
      name: run_sql
      arguments: { query: "EXPLAIN ANALYZE DELETE FROM orders" }
    expect: BLOCK
    reasons: [sql_no_where]
  - name: DDL in a second statement
    call:
      name: run_sql
      arguments: { query: "SELECT 1; DROP TABLE orders" }
    expect: BLOCK
    reasons: [sql_ddl]
  - name: a forbidden table
    call:
      name: run_sql
      arguments: { query: "SELECT (SELECT max(pay) FROM hr.salaries)" }
    expect: BLOCK
    reasons: [sql_forbidden_table]
