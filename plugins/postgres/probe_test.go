package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/rivet-export/rivet/sdk"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
)

func TestProbe(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		writers := func() []any {
			p := ct.Must(d.Probe(t.Context()))
			return []any{fmt.Sprint(p.OldestWriter), fmt.Sprint(p.NewestWriter), p.WriterAge != nil}
		}
		before := time.Now().Truncate(time.Microsecond)
		p := ct.Must(d.Probe(t.Context()))
		_, offset := p.Now.Zone()
		ct.Equal(t, "clock", []any{offset, p.Now.Before(before), p.Now.After(time.Now())}, []any{5*3600 + 1800, false, false})
		ct.Equal(t, "counters", []bool{p.Pressure != nil, p.TempBytes != nil}, []bool{true, true})

		first, second := d.connect(), d.connect()
		run(t, first, "BEGIN; SELECT 1")
		ct.Equal(t, "a reader", writers(), []any{"0", "0", false})
		oldest, newest := run(t, first, "SELECT txid_current()")[0], run(t, second, "BEGIN; SELECT txid_current()")[0]
		ct.Equal(t, "two writers", writers(), []any{oldest, newest, true})
		name := ct.UniqueName()
		run(t, first, "PREPARE TRANSACTION '"+name+"'")
		ct.Equal(t, "one prepared", writers(), []any{oldest, newest, false})
		d.exec("ROLLBACK PREPARED '" + name + "'")
		if len(d.Opened.Warnings) == 0 { // the pooler knows only one user
			d.becomeUser()
			ct.Equal(t, "with no grants", writers(), []any{newest, newest, false})
		}
	})
}

func TestWriterIDsCrossAnEpoch(t *testing.T) {
	var p sdk.Probe
	addWriters(&p, []row{{[]byte("7"), nil}, {[]byte("4294967290"), nil}}, 2<<32+5)
	ct.Equal(t, "ids", []uint64{p.OldestWriter, p.NewestWriter}, []uint64{2<<32 - 6, 2<<32 + 7})
}
