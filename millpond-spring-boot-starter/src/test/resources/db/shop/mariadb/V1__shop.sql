CREATE SEQUENCE customer_seq INCREMENT BY 50;
CREATE TABLE customer (id bigint PRIMARY KEY, name varchar(80) NOT NULL UNIQUE, version int NOT NULL);
CREATE TABLE purchase (
  id bigint AUTO_INCREMENT PRIMARY KEY,
  customer_id bigint NOT NULL REFERENCES customer (id),
  item varchar(80) NOT NULL
);
