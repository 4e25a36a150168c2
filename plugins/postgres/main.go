// Command rivet-plugin-postgres is Rivet's source plugin for PostgreSQL.
package main

import "github.com/rivet-export/rivet/sdk"

func main() {
	sdk.ServeSource("postgres", &source{}, sdk.URLSchemes("postgresql", "postgres"), sdk.Environment(environment...))
}
