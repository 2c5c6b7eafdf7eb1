package dev.millpond.spring.shop;

import jakarta.persistence.Entity;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.GenerationType;
import jakarta.persistence.Id;
import jakarta.persistence.ManyToOne;

/** Takes its id from the insert. */
@Entity
class Purchase {
    @Id
    @GeneratedValue(strategy = GenerationType.IDENTITY)
    Long id;

    @ManyToOne
    Customer customer;

    String item;

    Purchase() {}

    Purchase(Customer customer, String item) {
        this.customer = customer;
        this.item = item;
    }
}
