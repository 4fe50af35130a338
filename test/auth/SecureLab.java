import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.net.*;
import java.nio.ByteBuffer;
import java.util.*;
import java.util.concurrent.*;
import javax.security.auth.callback.*;
import javax.security.sasl.*;
import org.apache.thrift.TException;
import org.apache.thrift.protocol.*;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.*;
import org.apache.thrift.transport.layered.TFramedTransport;
import org.ietf.jgss.*;

/**
 * Part of the Lab service behind Apache Thrift's SASL transport and Java's Kerberos. Each argument is a mode, which
 * gets a loopback port; the ports are printed. Modes: framed, buffered, plain, negotiate (HTTP), or GSSAPI's levels
 * of protection, such as auth,auth-int. It ends when its input closes.
 */
public class SecureLab {
  static final Map<String, Integer> counts = new ConcurrentHashMap<>();
  static final Map<String, String> userByCookie = new ConcurrentHashMap<>();

  public static void main(String[] modes) throws Exception {
    var ports = new ArrayList<Integer>();
    for (String mode : modes) ports.add(mode.equals("negotiate") ? serveHttp() : serveSocket(mode));
    System.out.println(ports);
    System.in.read();
    System.exit(0);
  }

  static int bump(String key) {
    return counts.merge(key, 1, Integer::sum);
  }

  /** Answers one call. `whoami` gives what the server knows of its caller. */
  static void answer(TProtocol in, TProtocol out, String caller) throws TException {
    TMessage call = in.readMessageBegin();
    int sum = 0;
    byte[] bytes = {};
    in.readStructBegin();
    for (TField field; (field = in.readFieldBegin()).type != TType.STOP; ) {
      if (field.type == TType.I32) sum += in.readI32();
      else in.getTransport().readAll(bytes = new byte[in.readI32()], 0, bytes.length);
    }
    Object result = switch (call.name) {
      case "whoami" -> caller.getBytes();
      case "echo" -> bytes;
      case "getBlob" -> new byte[sum];
      case "putBlob" -> bytes.length;
      case "bump", "note" -> bump(new String(bytes));
      case "count" -> counts.getOrDefault(new String(bytes), 0);
      default -> sum;
    };
    if (call.type == TMessageType.ONEWAY) return;
    out.writeMessageBegin(new TMessage(call.name, TMessageType.REPLY, call.seqid));
    out.writeFieldBegin(new TField("success", result instanceof Integer ? TType.I32 : TType.STRING, (short) 0));
    if (result instanceof Integer number) out.writeI32(number);
    else out.writeBinary(ByteBuffer.wrap((byte[]) result));
    out.writeFieldStop();
    out.getTransport().flush();
  }

  static int serveSocket(String mode) throws Exception {
    var socket = new ServerSocket(0, 200, InetAddress.getLoopbackAddress());
    var settings = new TThreadPoolServer.Args(new TServerSocket(socket)).transportFactory(transportFor(mode));
    settings.processor((in, out) -> {
      String caller = "nobody";
      if (in.getTransport() instanceof TSaslServerTransport transport) {
        SaslServer sasl = transport.getSaslServer();
        caller = sasl.getAuthorizationID() + " " + sasl.getNegotiatedProperty(Sasl.QOP);
      }
      answer(in, out, caller);
    });
    new Thread(new TThreadPoolServer(settings)::serve).start();
    return socket.getLocalPort();
  }

  static TTransportFactory transportFor(String mode) {
    if (mode.equals("buffered")) return new TTransportFactory();
    if (mode.equals("framed")) return new TFramedTransport.Factory();
    CallbackHandler allow = callbacks -> ((AuthorizeCallback) callbacks[0]).setAuthorized(true);
    if (!mode.equals("plain")) return new TSaslServerTransport.Factory("GSSAPI", "lab", "127.0.0.1", Map.of(Sasl.QOP, mode), allow);
    java.security.Security.addProvider(new java.security.Provider("plain", "1", "") {{
      put("SaslServerFactory.PLAIN", Plain.class.getName());
    }});
    return new TSaslServerTransport.Factory("PLAIN", "lab", "127.0.0.1", Map.of(), allow);
  }

  /** Java has no server for PLAIN. A user's password is its name and "-secret", and its logins are counted under its name. */
  public static class Plain implements SaslServer, SaslServerFactory {
    String user;

    public byte[] evaluateResponse(byte[] response) throws SaslException {
      String[] parts = new String(response, java.nio.charset.StandardCharsets.UTF_8).split("\0");
      bump(parts[1]);
      if (!parts[2].equals(parts[1] + "-secret")) throw new SaslException("Error validating the login with " + parts[2]);
      user = parts[1];
      return null;
    }

    public boolean isComplete() { return user != null; }
    public String getAuthorizationID() { return user; }
    public String getMechanismName() { return "PLAIN"; }
    public Object getNegotiatedProperty(String name) { return "auth"; }
    public byte[] wrap(byte[] bytes, int start, int length) { throw new IllegalStateException(); }
    public byte[] unwrap(byte[] bytes, int start, int length) { throw new IllegalStateException(); }
    public void dispose() {}
    public String[] getMechanismNames(Map<String, ?> settings) { return new String[] {"PLAIN"}; }
    public SaslServer createSaslServer(String mechanism, String service, String host, Map<String, ?> settings, CallbackHandler handler) {
      return new Plain();
    }
  }

  /** At /cookie a login earns a cookie, which the call bump("forget") makes worthless. Tickets are counted by path. */
  static int serveHttp() throws Exception {
    var server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 200);
    server.setExecutor(Executors.newCachedThreadPool());
    server.createContext("/", exchange -> {
      try (exchange) {
        var request = new TMemoryInputTransport(exchange.getRequestBody().readAllBytes());
        String caller = callerOf(exchange);
        if (caller == null) {
          exchange.getResponseHeaders().add("WWW-Authenticate", "Negotiate");
          exchange.sendResponseHeaders(401, -1);
          return;
        }
        var reply = new TMemoryBuffer(64);
        answer(new TBinaryProtocol(request), new TBinaryProtocol(reply), caller);
        if (counts.remove("forget") != null) userByCookie.clear();
        exchange.sendResponseHeaders(200, reply.length());
        exchange.getResponseBody().write(reply.getArray(), 0, reply.length());
      } catch (TException error) {
        throw new IllegalStateException(error);
      }
    });
    server.start();
    return server.getAddress().getPort();
  }

  static String callerOf(HttpExchange exchange) {
    String known = userByCookie.get(String.valueOf(exchange.getRequestHeaders().getFirst("Cookie")));
    String authorization = exchange.getRequestHeaders().getFirst("Authorization");
    if (known != null || authorization == null) return known;
    try {
      byte[] token = Base64.getDecoder().decode(authorization.substring("Negotiate ".length()));
      GSSContext context = GSSManager.getInstance().createContext((GSSCredential) null);
      context.acceptSecContext(token, 0, token.length);
      String user = context.getSrcName().toString(), path = exchange.getRequestURI().getPath();
      bump(path);
      if (path.equals("/cookie")) {
        String cookie = "login=" + UUID.randomUUID();
        userByCookie.put(cookie, user);
        exchange.getResponseHeaders().add("Set-Cookie", cookie + "; Secure; HttpOnly");
      }
      return user;
    } catch (GSSException error) {
      return null;
    }
  }
}
