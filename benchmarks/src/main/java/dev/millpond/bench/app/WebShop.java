package dev.millpond.bench.app;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Import;
import org.springframework.data.jpa.repository.JpaRepository;
import org.springframework.data.jpa.repository.config.EnableJpaRepositories;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** The shop as a Spring Boot application on its defaults: Tomcat, Spring MVC, Jackson, Spring Data and Hibernate. */
@EnableAutoConfiguration
@EnableJpaRepositories(considerNestedRepositories = true)
@Import(WebShop.Pages.class)
class WebShop {
    interface Customers extends JpaRepository<Customer, Integer> {}

    record Page(String name, long balance, List<String> articles) {}

    @RestController
    static class Pages {
        private final Customers customers;

        Pages(Customers customers) {
            this.customers = customers;
        }

        @GetMapping("/customers/{id}")
        @Transactional(readOnly = true)
        public Page show(@PathVariable("id") int id) {
            Customer customer = customers.findById(id).orElseThrow();
            List<String> articles = customer.purchases.stream()
                    .map(purchase -> purchase.article)
                    .toList();
            return new Page(customer.name, customer.balance, articles);
        }

        @PostMapping("/customers/{id}")
        @Transactional
        public Page credit(@PathVariable("id") int id) {
            Customer customer = customers.findById(id).orElseThrow();
            return new Page(customer.name, ++customer.balance, List.of());
        }
    }

    /** Starts the application with the settings that choose its pool, and returns its port. */
    static int start(String url, Map<String, Object> poolSettings) {
        var settings = new HashMap<>(poolSettings);
        settings.putAll(Map.of(
                "spring.datasource.url",
                url,
                "server.address",
                "127.0.0.1",
                "server.port",
                0,
                // The client keeps its connections, as a proxy in front would.
                "server.tomcat.max-keep-alive-requests",
                -1,
                "spring.main.banner-mode",
                "off",
                "logging.level.root",
                "warn"));
        var application = new SpringApplication(WebShop.class);
        application.setDefaultProperties(settings);
        application.setRegisterShutdownHook(false);
        return application.run().getEnvironment().getRequiredProperty("local.server.port", Integer.class);
    }
}
