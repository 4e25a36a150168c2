package config

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

var (
	compressionProfiles = map[string]struct {
		codec Codec
		level int
	}{"none": {Uncompressed, 0}, "fast": {Snappy, 0}, "balanced": {Zstd, 3}, "compact": {Zstd, 9}}
	levelRanges = map[Codec][2]int{Zstd: {1, 22}, Gzip: {0, 9}}

	sizeSpelling = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) *([KMG]?B)?$`)
	sizeUnits    = map[string]float64{"": 1, "B": 1, "KB": 1 << 10, "MB": 1 << 20, "GB": 1 << 30}
)

func (b block) output(k outputKeys) Output {
	o := Output{Format: cmp.Or(k.Format, Parquet), Codec: Uncompressed}
	if k.MaxFileSize != "" {
		o.MaxFileBytes = b.size("max_file_size", k.MaxFileSize)
	}
	if o.Format == CSV {
		for _, key := range b.present("compression", "compression_profile", "compression_level") {
			if b.node.Child(key).Text != "none" {
				b.refuse(key, "%s does not apply to CSV, which is not compressed", key).WithRemedy("remove it, or use format: parquet")
			}
		}
		b.warnIdle("with format: csv", "parquet")
		return o
	}
	o.Codec, o.Level = b.compression(k)
	o.RowGroupMaxBytes = k.Parquet.MaxMB << 20
	if k.Parquet.Strategy == "fixed_rows" {
		b.need("parquet.row_group_rows", "parquet.row_group_strategy", "row_group_strategy: fixed_rows")
		b.warnIdle("with row_group_strategy: fixed_rows", "parquet.target_row_group_mb")
		o.RowGroupRows = k.Parquet.Rows
	} else {
		b.warnIdle("without row_group_strategy: fixed_rows", "parquet.row_group_rows")
		o.RowGroupTargetBytes = k.Parquet.TargetMB << 20
	}
	return o
}

func (b block) compression(k outputKeys) (Codec, *int) {
	if profile, ok := compressionProfiles[k.CompressionProfile]; ok {
		b.warnIdle("beside compression_profile", "compression", "compression_level")
		if profile.level == 0 {
			return profile.codec, nil
		}
		return profile.codec, &profile.level
	}
	codec := cmp.Or(k.Compression, Zstd)
	if level := k.CompressionLevel; level != nil {
		if levels, ok := levelRanges[codec]; !ok {
			b.refuse("compression_level", "compression: %s has no levels", codec).WithRemedy("remove compression_level, or use zstd or gzip")
		} else if *level < levels[0] || *level > levels[1] {
			b.refuse("compression_level", "compression_level is out of range for %s", codec).WithRemedy("use %d to %d", levels[0], levels[1])
		}
	}
	return codec, k.CompressionLevel
}

func (b block) size(key, text string) int64 {
	if match := sizeSpelling.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text))); match != nil {
		// A number that is too long parses as infinity, which is out of range.
		number, _ := strconv.ParseFloat(match[1], 64)
		if bytes := number * sizeUnits[match[2]]; bytes >= 1 && bytes <= 1<<60 {
			return int64(bytes)
		}
	}
	b.refuse(key, "%s is not a size of at least one byte", key).WithRemedy("write a number and B, KB, MB or GB, like 256MB")
	return 0
}
