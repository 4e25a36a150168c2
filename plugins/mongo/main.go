// Command rivet-plugin-mongo is Rivet's source plugin for MongoDB.
package main

import "github.com/rivet-export/rivet/sdk"

func main() {
	sdk.ServeSource("mongo", &source{JSON: "relaxed", ReadConcern: "server", NoCursorTimeout: true},
		sdk.URLSchemes("mongodb", "mongodb+srv"), sdk.WholeTablesOnly())
}
