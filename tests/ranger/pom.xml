<?xml version="1.0" encoding="UTF-8"?>
<!-- Apache Ranger's own evaluator, against which Nyala's is checked. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>nyala</groupId>
  <artifactId>nyala-ranger-comparison</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.ranger</groupId>
      <artifactId>ranger-plugins-common</artifactId>
      <version>2.7.0</version>
      <exclusions>
        <!-- Brings the clients of every audit store. -->
        <exclusion>
          <groupId>org.apache.ranger</groupId>
          <artifactId>ranger-plugins-audit</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
