package dev.millpond.spring.shop;

import jakarta.persistence.LockModeType;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.data.domain.Page;
import org.springframework.data.domain.Pageable;
import org.springframework.data.jpa.repository.JpaRepository;
import org.springframework.data.jpa.repository.Lock;

interface Customers extends JpaRepository<Customer, Long> {
    Customer findByName(String name);

    @Lock(LockModeType.PESSIMISTIC_WRITE)
    Customer findLockedByName(String name);

    Page<Customer> findByNameContainingIgnoreCase(String part, Pageable page);

    Stream<Customer> streamByNameIn(List<String> names);
}
