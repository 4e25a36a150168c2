package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/client"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

var binary string

func TestMain(m *testing.M) { conformancetest.Main(m, ".", &binary) }

func need(t testing.TB, variable string) string {
	value := os.Getenv(variable)
	if value == "" && os.Getenv("CI") == "true" {
		t.Fatalf("%s is not set", variable)
	} else if value == "" {
		t.Skipf("%s is not set; run under scripts/with-servers", variable)
	}
	return value
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// database is a fresh database, with a plugin opened on it. Its name is also the
// plugin's appName, so that fail points and $currentOp can tell the plugin apart.
type database struct {
	*client.Plugin
	t   *testing.T
	url *url.URL
	db  *mongo.Database
}

func newDatabase(t *testing.T, settings string) *database {
	d := &database{t: t, url: must(url.Parse(need(t, "RIVET_TEST_MONGO_URL")))}
	admin := must(mongo.Connect(options.Client().ApplyURI(d.url.String())))
	d.db = admin.Database("t_" + strings.ToLower(rand.Text()))
	t.Cleanup(func() {
		_ = d.db.Drop(context.Background())
		_ = admin.Disconnect(context.Background())
	})
	d.url.Path = "/" + d.db.Name()
	d.url.RawQuery += "&appName=" + d.db.Name()
	d.reopen(d.url.String(), settings)
	return d
}

func open(t *testing.T, c *pluginv1.Connection, settings string) (*client.Plugin, sdk.Opened, error) {
	plugin := must(client.Launch(t.Context(), "mongo", binary, t.TempDir()))
	t.Cleanup(plugin.Close)
	opened, err := plugin.Open(t.Context(), c, []byte(settings), nil)
	return plugin, opened, err
}

func (d *database) reopen(url, settings string) {
	d.t.Helper()
	var err error
	if d.Plugin, _, err = open(d.t, &pluginv1.Connection{Url: url}, settings); err != nil {
		d.t.Fatal(err)
	}
}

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
	must(d.db.Collection(collection).InsertMany(d.t.Context(), documents))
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
		must(d.db.Client().Database("admin").RunCommand(context.Background(), append(doc("configureFailPoint", "failCommand"), doc(pairs...)...)).Raw())
	}
	set("mode", doc("times", 1), "data", append(doc("appName", d.db.Name(), "failCommands", bson.A{command}), doc(pairs...)...))
	d.t.Cleanup(func() { set("mode", "off") })
}

// await waits until the server has n operations or idle cursors that match.
func (d *database) await(n int, match bson.D) {
	d.t.Helper()
	pipeline := bson.A{doc("$currentOp", doc("idleCursors", true)), doc("$match", match)}
	var found []bson.Raw
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if err := must(d.db.Client().Database("admin").Aggregate(d.t.Context(), pipeline)).All(d.t.Context(), &found); err == nil && len(found) == n {
			return
		}
	}
	d.t.Fatalf("there never were %d operations with %v, but: %v", n, match, found)
}

func (d *database) table(name string) sdk.Query {
	d.t.Helper()
	q := sdk.Query{Table: name}
	var err error
	if q.Schema, err = d.Describe(d.t.Context(), q); err != nil {
		d.t.Fatal(err)
	}
	return q
}

// tryRead gives each row as its values, joined by bars.
func (d *database) tryRead(q sdk.Query, o client.ReadOptions) (rows []string, end *pluginv1.ReadEnd, err error) {
	if o.Fields == nil {
		o.Fields = q.Schema.Columns
	}
	end, err = d.Read(d.t.Context(), q, o, func(batch column.Batch) error {
		for r := range batch.Rows() {
			values := make([]string, len(batch))
			for i, v := range batch {
				switch {
				case v.IsNull(r):
					values[i] = "<null>"
				case v.Type.Kind.IsBytes():
					values[i] = string(v.Bytes(r))
				default:
					values[i] = string(v.Format(nil, r))
				}
			}
			rows = append(rows, strings.Join(values, "|"))
		}
		return nil
	})
	return rows, end, err
}

func (d *database) read(q sdk.Query, fields ...sdk.Column) []string {
	d.t.Helper()
	rows, _, err := d.tryRead(q, client.ReadOptions{Fields: fields})
	if err != nil {
		d.t.Fatal(err)
	}
	return rows
}

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if g, w := fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want); g != w {
		t.Errorf("%s:\n got %.3000s\nwant %.3000s", what, g, w)
	}
}

func failsWith(t testing.TB, err error, class fail.Class, words ...string) {
	t.Helper()
	if fail.ClassOf(err) != class {
		t.Errorf("got class %d, want %d: %v", fail.ClassOf(err), class, err)
		return
	}
	t.Log(err)
	for _, word := range words {
		if !strings.Contains(fail.CodeOf(err)+" "+err.Error(), word) {
			t.Errorf("%q is not in: %v", word, err)
		}
	}
}
