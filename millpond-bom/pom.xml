<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.millpond</groupId>
    <artifactId>millpond-parent</artifactId>
    <version>0.2.0</version>
  </parent>

  <artifactId>millpond-bom</artifactId>
  <packaging>pom</packaging>
  <name>Millpond BOM</name>
  <description>One version for all of Millpond's modules.</description>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>dev.millpond</groupId>
        <artifactId>millpond-pool</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.millpond</groupId>
        <artifactId>millpond-coroutine</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.millpond</groupId>
        <artifactId>millpond-lock</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.millpond</groupId>
        <artifactId>millpond-jdbc</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.millpond</groupId>
        <artifactId>millpond-redis</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.millpond</groupId>
        <artifactId>millpond-net</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.millpond</groupId>
        <artifactId>millpond-micrometer</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.millpond</groupId>
        <artifactId>millpond-spring-boot-starter</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.millpond</groupId>
        <artifactId>millpond-cli</artifactId>
        <version>${project.version}</version>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <build>
    <plugins>
      <!-- Drops the parent, whose versions of drivers and test libraries must not reach those who import this. -->
      <plugin>
        <groupId>org.codehaus.mojo</groupId>
        <artifactId>flatten-maven-plugin</artifactId>
        <version>1.8.0</version>
        <executions>
          <execution>
            <phase>package</phase>
            <goals>
              <goal>flatten</goal>
            </goals>
            <configuration>
              <flattenMode>bom</flattenMode>
              <updatePomFile>true</updatePomFile>
              <outputDirectory>${project.build.directory}</outputDirectory>
              <pomElements>
                <dependencies>remove</dependencies>
              </pomElements>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
