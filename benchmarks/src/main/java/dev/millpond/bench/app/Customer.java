package dev.millpond.bench.app;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.JoinColumn;
import jakarta.persistence.OneToMany;
import jakarta.persistence.Table;
import java.util.ArrayList;
import java.util.List;

@Entity
@Table(name = "app_customer")
class Customer {
    @Id
    int id;

    String name = "";
    long balance;

    @OneToMany
    @JoinColumn(name = "customer", insertable = false, updatable = false)
    List<Purchase> purchases = new ArrayList<>();
}
