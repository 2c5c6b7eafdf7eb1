package dev.millpond.spring.shop;

import java.util.List;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.TimeUnit;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

/** A web application with JPA, Flyway and Actuator. Nothing in it mentions Millpond. */
@SpringBootApplication(proxyBeanMethods = false)
@RestController
class Shop {
    private final Customers customers;

    /** Stands for a slow call to another service: a request goes on only when this many have come as far. */
    volatile CyclicBarrier slowCall = new CyclicBarrier(1);

    Shop(Customers customers) {
        this.customers = customers;
    }

    /** Loads the purchases lazily and outside any transaction, which only open-in-view allows. */
    @GetMapping("/purchases/{name}")
    List<String> purchases(@PathVariable("name") String name) throws Exception {
        Customer customer = customers.findByName(name);
        slowCall.await(60, TimeUnit.SECONDS);
        return customer.purchases.stream().map(purchase -> purchase.item).toList();
    }
}
