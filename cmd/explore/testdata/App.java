import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;

/** A webhook on JDBC that credits 50 for the payment pay_1. Given "right", it locks the account before it looks. */
public class App {
    public static void main(String[] args) throws IOException {
        boolean locks = args.length > 0 && args[0].equals("right");
        int port = Integer.parseInt(System.getenv("PORT"));
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", port), 0);
        server.createContext("/", exchange -> {
            exchange.getRequestBody().readAllBytes();
            int status = 204;
            try (Connection db = connect()) {
                db.setAutoCommit(false);
                credit(db, locks);
                db.commit();
            } catch (SQLException error) {
                error.printStackTrace();
                status = 500;
            }
            exchange.sendResponseHeaders(status, -1);
            exchange.close();
        });
        server.start();
    }

    static Connection connect() throws SQLException {
        URI url = URI.create(System.getenv("DATABASE_URL"));
        String[] login = url.getUserInfo().split(":");
        String address = "jdbc:postgresql://" + url.getHost() + ":" + url.getPort() + url.getPath();
        return DriverManager.getConnection(address, login[0], login[1]);
    }

    static void credit(Connection db, boolean locks) throws SQLException {
        if (locks) {
            db.createStatement().execute("SELECT FROM accounts FOR UPDATE");
        }
        PreparedStatement known = db.prepareStatement("SELECT 1 FROM payments WHERE payment = ?");
        known.setString(1, "pay_1");
        if (known.executeQuery().next()) {
            return;
        }
        PreparedStatement insert = db.prepareStatement("INSERT INTO payments VALUES ('pay_1', 'ann', ?)");
        insert.setInt(1, 50);
        insert.executeUpdate();
        db.createStatement().executeUpdate("UPDATE accounts SET balance = balance + 50");
    }
}
