module github.com/rivet-export/rivet/plugins/sqlite

go 1.26.0

replace github.com/rivet-export/rivet/sdk => ../../sdk

require (
	github.com/rivet-export/rivet/sdk v0.0.0
	modernc.org/sqlite v1.63.0
)
