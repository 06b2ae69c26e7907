-- Something for SQLite to spend a few seconds on: inserts, indexes, joins and window functions.
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, price REAL);
WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 700000)
INSERT INTO orders
SELECT n, n * 7919 % 50021, printf('item-%x', n * 104729 % 9973), n * 31 % 1000 / 10.0 FROM counter;
CREATE INDEX by_customer ON orders(customer, item);
SELECT count(*) FROM (SELECT item, avg(price), max(id) FROM orders GROUP BY item);
SELECT count(*) FROM orders a JOIN orders b ON a.customer = b.customer WHERE a.item < b.item;
SELECT max(total) FROM (SELECT sum(price) OVER (PARTITION BY customer ORDER BY id) AS total FROM orders);
UPDATE orders SET item = upper(item) WHERE item LIKE '%a%';
