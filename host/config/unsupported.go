package config

import (
	"strings"

	"github.com/rivet-export/rivet/host/config/strictyaml"
)

// unsupported are the keys, or with =, the values of keys, that configs in the wild hold and that
// Rivet does not implement. The first match is the one reported.
var unsupported = []string{
	"source.type=oracle",
	"parallel_exports=true",
	"parallel_export_processes=true",
	"notifications",
	"load.layout",
	"load.deleted_flag",
	"load.partition",
	"load.tables",
	"load.target=clickhouse",
	"load",
	"exports.load",
	"exports.cdc.backfill",
	"exports.mode=cdc",
	"exports.cdc",
	"exports.tables",
	"exports.wave",
	"exports.parallel_safe",
	"exports.source_group",
	"exports.reconcile_required",
	"exports.target=clickhouse",
	"exports.target",
	"exports.settle.column",
	"exports.oneshot_budget_mb",
	"exports.tuning.oneshot_budget_mb",
	"exports.destination.oneshot_budget_mb",
	"exports.destination.type=s3",
	"exports.destination.type=gcs",
	"exports.destination.type=azure",
	"exports.destination.bucket",
	"exports.destination.prefix",
	"exports.destination.region",
	"exports.destination.endpoint",
	"exports.destination.aws_profile",
	"exports.destination.access_key_env",
	"exports.destination.secret_key_env",
	"exports.destination.session_token_env",
	"exports.destination.allow_anonymous",
	"exports.destination.credentials_file",
	"exports.destination.account_name",
	"exports.destination.account_key_env",
	"exports.destination.sas_token_env",
}

func refuseUnsupported(root *strictyaml.Node) error {
	for _, entry := range unsupported {
		path, value, byValue := strings.Cut(entry, "=")
		for _, n := range root.All(path) {
			name := strings.TrimPrefix(path, "exports.")
			if !byValue {
				return n.Errorf("%s is not supported", name).WithCode(codeNotSupported).WithRemedy("remove the key")
			}
			if strings.EqualFold(strings.TrimSpace(n.Text), value) {
				return n.Errorf("%s: %s is not supported", name, value).WithCode(codeNotSupported).WithRemedy("choose another value")
			}
		}
	}
	return nil
}
