<?xml version="1.0" encoding="UTF-8"?>
<!-- What the example needs, and Spark's shell, for the Scala of docs/spark.md. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>nyala</groupId>
    <artifactId>nyala-spark-example</artifactId>
    <version>0.1.0</version>
    <relativePath>../../connectors/spark</relativePath>
  </parent>
  <artifactId>nyala-spark-tests</artifactId>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-repl_2.12</artifactId>
      <version>3.5.5</version>
    </dependency>
  </dependencies>
</project>
