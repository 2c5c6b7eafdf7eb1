package dev.millpond.bench.spring;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Table;

@Entity
@Table(name = "spring_account")
class Account {
    @Id
    int id;

    String owner = "";
    long balance;
}
