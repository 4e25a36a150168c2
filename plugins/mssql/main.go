// Command rivet-plugin-mssql is Rivet's source plugin for SQL Server and Azure SQL.
package main

import "github.com/rivet-export/rivet/sdk"

func main() { sdk.ServeSource("mssql", &source{}, sdk.URLSchemes("sqlserver", "mssql")) }
