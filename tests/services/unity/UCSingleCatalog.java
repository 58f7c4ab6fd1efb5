package io.unitycatalog.spark;

import org.apache.spark.sql.connector.catalog.DelegatingCatalogExtension;
import org.apache.spark.sql.delta.catalog.DeltaCatalog;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/**
 * Takes the place of Unity Catalog's Spark connector, which not every mirror of Maven Central has. Delta itself creates,
 * loads and commits to managed tables through the server's Delta API, once it finds a catalog with this class name.
 */
public class UCSingleCatalog extends DeltaCatalog {
  @Override
  public void initialize(String name, CaseInsensitiveStringMap options) {
    setDelegateCatalog(new Named(name));
    super.initialize(name, options);
  }

  static class Named extends DelegatingCatalogExtension {
    private final String name;

    Named(String name) {
      this.name = name;
    }

    @Override
    public String name() {
      return name;
    }

    @Override
    public String[] defaultNamespace() {
      return new String[0];
    }

    @Override
    public java.util.Set<org.apache.spark.sql.connector.catalog.TableCatalogCapability> capabilities() {
      return java.util.Set.of();
    }
  }
}
