module github.com/rivet-export/rivet/plugins/postgres

go 1.26.0

replace github.com/rivet-export/rivet/sdk => ../../sdk

require (
	github.com/jackc/pgx/v5 v5.13.0
	github.com/rivet-export/rivet/sdk v0.0.0
	pgregory.net/rapid v1.3.0
)
