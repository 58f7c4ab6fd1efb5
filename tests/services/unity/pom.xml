<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>lakewake</groupId>
  <artifactId>test-unity</artifactId>
  <version>1</version>
  <description>The open-source server of Unity Catalog.</description>
  <!-- The server asks for Armeria 1.41.1, which not every mirror of Maven Central has. -->
  <dependencyManagement>
    <dependencies>
      <dependency><groupId>com.linecorp.armeria</groupId><artifactId>armeria</artifactId><version>1.40.0</version></dependency>
    </dependencies>
  </dependencyManagement>
  <dependencies>
    <dependency>
      <groupId>io.unitycatalog</groupId><artifactId>unitycatalog-server</artifactId><version>0.8.0</version>
      <exclusions>
        <exclusion><groupId>com.linecorp.armeria</groupId><artifactId>armeria-prometheus1</artifactId></exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
