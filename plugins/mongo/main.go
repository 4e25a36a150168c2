// Command rivet-plugin-mongo is Rivet's source plugin for MongoDB.
package main

import (
	"runtime/debug"

	"github.com/rivet-export/rivet/sdk"
)

func main() {
	// The garbage is the driver's replies. They hold no pointers, so collecting early is cheap.
	debug.SetGCPercent(50)
	sdk.ServeSource("mongo", &source{JSON: "relaxed", ReadConcern: "server", NoCursorTimeout: true},
		sdk.URLSchemes("mongodb", "mongodb+srv"), sdk.WholeTablesOnly())
}
