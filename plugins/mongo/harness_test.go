package main

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
)

var binary string

func TestMain(m *testing.M) { ct.Main(m, ".", &binary) }

// database is a fresh database, with a plugin opened on it. Its name is also the
// plugin's appName, so that fail points and $currentOp can tell the plugin apart.
type database struct {
	*ct.Subject
	t   *testing.T
	url *url.URL
	db  *mongo.Database
}

func newDatabase(t *testing.T, settings string) *database {
	d := &database{t: t, url: ct.Must(url.Parse(ct.Need(t, "RIVET_TEST_MONGO_URL")))}
	admin := ct.Must(mongo.Connect(options.Client().ApplyURI(d.url.String())))
	d.db = admin.Database(ct.UniqueName())
	t.Cleanup(func() {
		_ = d.db.Drop(context.Background())
		_ = admin.Disconnect(context.Background())
	})
	d.url.Path = "/" + d.db.Name()
	d.url.RawQuery += "&appName=" + d.db.Name()
	d.reopen(d.url.String(), settings)
	return d
}

func launch(t testing.TB) *ct.Subject { return ct.Launch(t, "mongo", binary, t.TempDir()) }

func (d *database) reopen(url, settings string) { d.Subject = launch(d.t).Connect(url, settings) }

// doc is a document of keys and values in turn.
func doc(pairs ...any) (d bson.D) {
	for i := 0; i < len(pairs); i += 2 {
		d = append(d, bson.E{Key: pairs[i].(string), Value: pairs[i+1]})
	}
	return d
}

func (d *database) command(pairs ...any) {
	d.t.Helper()
	if err := d.db.RunCommand(context.Background(), doc(pairs...)).Err(); err != nil {
		d.t.Fatal(err)
	}
}

func (d *database) insert(collection string, documents ...any) {
	ct.Must(d.db.Collection(collection).InsertMany(d.t.Context(), documents))
}

// fill inserts the _id values 0 to n-1, each with width bytes.
func (d *database) fill(collection string, n, width int) {
	var documents []any
	for i := range n {
		documents = append(documents, doc("_id", i, "filler", strings.Repeat("x", width)))
	}
	d.insert(collection, documents...)
}

// failOnce makes the plugin's next such command fail in the way that the pairs say.
func (d *database) failOnce(command string, pairs ...any) {
	set := func(pairs ...any) {
		ct.Must(d.db.Client().Database("admin").RunCommand(context.Background(), append(doc("configureFailPoint", "failCommand"), doc(pairs...)...)).Raw())
	}
	set("mode", doc("times", 1), "data", append(doc("appName", d.db.Name(), "failCommands", bson.A{command}), doc(pairs...)...))
	d.t.Cleanup(func() { set("mode", "off") })
}

// await waits until the server has n operations or idle cursors that match.
func (d *database) await(n int, match bson.D) {
	d.t.Helper()
	pipeline := bson.A{doc("$currentOp", doc("idleCursors", true)), doc("$match", match)}
	ct.Await(d.t, n, fmt.Sprint("operations with ", match), func() (found []bson.Raw) {
		if err := ct.Must(d.db.Client().Database("admin").Aggregate(d.t.Context(), pipeline)).All(d.t.Context(), &found); err != nil {
			d.t.Fatal(err)
		}
		return found
	})
}
