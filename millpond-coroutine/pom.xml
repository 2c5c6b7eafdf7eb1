<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.millpond</groupId>
    <artifactId>millpond-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>millpond-coroutine</artifactId>
  <name>Millpond coroutines</name>
  <description>Scopes, channels, select and wait groups on virtual threads.</description>

  <properties>
    <!-- A test shows that a million coroutines fit in this heap. Lincheck loads an agent. -->
    <test.jvm.flags>-Xmx2g -XX:+EnableDynamicAgentLoading</test.jvm.flags>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.jetbrains.lincheck</groupId>
      <artifactId>lincheck</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
