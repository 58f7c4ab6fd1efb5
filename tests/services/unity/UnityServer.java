import com.linecorp.armeria.server.Server;
import com.linecorp.armeria.server.ServerPort;
import io.unitycatalog.server.UnityCatalogServer;
import java.lang.reflect.Field;
import java.net.InetSocketAddress;

/** Runs Unity Catalog's server on a port of loopback. Its settings are in etc/conf of the working folder. */
public class UnityServer {
  public static void main(String[] arguments) throws Exception {
    int port = Integer.parseInt(arguments[0]);
    UnityCatalogServer unity = UnityCatalogServer.builder().port(port).build();
    // The server would listen on every interface, and has no setting for that.
    Server server = (Server) field(UnityCatalogServer.class, "server").get(unity);
    for (ServerPort listener : server.config().ports()) {
      field(ServerPort.class, "localAddress").set(listener, new InetSocketAddress("127.0.0.1", port));
    }
    unity.start();
    for (InetSocketAddress address : server.activePorts().keySet()) {
      if (!address.getAddress().isLoopbackAddress()) Runtime.getRuntime().halt(1);
    }
    Thread.currentThread().join();
  }

  private static Field field(Class<?> owner, String name) throws NoSuchFieldException {
    Field field = owner.getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }
}
