package dev.millpond.bench.app;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Table;

@Entity
@Table(name = "app_purchase")
class Purchase {
    @Id
    int id;

    String article = "";
}
