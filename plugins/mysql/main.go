// Command rivet-plugin-mysql is Rivet's source plugin for MySQL and MariaDB.
package main

import "github.com/rivet-export/rivet/sdk"

func main() { sdk.ServeSource("mysql", &source{}, sdk.URLSchemes("mysql")) }
