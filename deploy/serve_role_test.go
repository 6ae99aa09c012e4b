package deploy

import (
	"fmt"
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

const password = "secret"

var loginCommand = regexp.MustCompile(`psql (OWNER_URL|OWNER_BUS_URL) -c "(.*)"`)

func TestOwnersWhoAreNoSuperusersMakeALoginThatCannotChangeTheSchema(t *testing.T) {
	t.Run("one owner", func(t *testing.T) {
		owner := newOwner(t, "both")
		followTheInstructions(t, owner, owner)
	})
	t.Run("the bus has another owner", func(t *testing.T) {
		followTheInstructions(t, newOwner(t, "shop"), newOwner(t, "platform"))
	})
}

func followTheInstructions(t *testing.T, bonusOwner, busOwner string) {
	bonus := newDatabase(t, bonusOwner)
	bus := newDatabase(t, busOwner)
	urls := map[string]string{
		"OWNER_URL":     urlOf(t, bonus, bonusOwner),
		"OWNER_BUS_URL": urlOf(t, bus, busOwner),
	}
	for _, owner := range urls {
		psql(t, owner, "-c", `CREATE TABLE earlier (id serial)`)
		psql(t, owner, "-f", "serve_role.sql")
		psql(t, owner, "-f", "serve_role.sql") // it is safe to repeat
		psql(t, owner, "-c", `CREATE TABLE later (id serial)`)
	}
	ownNames := strings.NewReplacer("bonus_", bonus+"_", "bus_", bus+"_", "…", password)
	for _, command := range loginCommand.FindAllStringSubmatch(read(t, "serve_role.sql"), -1) {
		psql(t, urls[command[1]], "-c", ownNames.Replace(command[2]))
	}

	for _, database := range []string{bonus, bus} {
		app := Open(t, urlOf(t, database, bonus+"_app"))
		Exec(t, app, `INSERT INTO earlier DEFAULT VALUES; INSERT INTO later DEFAULT VALUES; DELETE FROM later`)
		Refused(t, postgres.Exec(t.Context(), app, `CREATE TABLE more ()`), "permission denied")
		Refused(t, postgres.Exec(t.Context(), app, `DROP TABLE later`), "must be owner")
	}
}

func newOwner(t *testing.T, name string) string {
	Exec(t, Server(t).Admin, fmt.Sprintf(`CREATE ROLE "%s" LOGIN CREATEROLE PASSWORD '%s'`, name, password))
	return name
}

func newDatabase(t *testing.T, owner string) string {
	name := Must(Server(t).Create(t.Context(), "test"))(t)
	Exec(t, Server(t).Admin, fmt.Sprintf(`ALTER DATABASE %s OWNER TO "%s"`, name, owner))
	return name
}

func urlOf(t *testing.T, database, role string) string {
	address := Must(url.Parse(Server(t).URL(database)))(t)
	address.User = url.UserPassword(role, password)
	return address.String()
}

func psql(t *testing.T, address, flag, value string) {
	t.Helper()
	command := exec.Command(Server(t).Program("psql"), "-X", "-d", address, "-v", "ON_ERROR_STOP=1", flag, value)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", value, err, output)
	}
}
