<?xml version="1.0" encoding="UTF-8"?>
<!-- Spark and Apache Kudu's own connector, for the example and the tests. Nyala needs no connector of its own. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>nyala</groupId>
  <artifactId>nyala-spark-example</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-sql_2.12</artifactId>
      <version>3.5.5</version>
    </dependency>
    <dependency>
      <groupId>org.apache.kudu</groupId>
      <artifactId>kudu-spark3_2.12</artifactId>
      <version>1.18.1</version>
    </dependency>
  </dependencies>
</project>
