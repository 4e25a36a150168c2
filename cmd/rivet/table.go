package main

import (
	"fmt"
	"io"
	"reflect"
	"strings"
	"text/tabwriter"
)

// table prints items under a tab-separated header, or says that there are none.
// A nil pointer in a row is shown as a dash.
func table[T any](items []T, none, header string, row func(T) []any) func(io.Writer) {
	return func(w io.Writer) {
		if len(items) == 0 {
			fmt.Fprintln(w, none)
			return
		}
		aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		fmt.Fprintln(aligned, header)
		for _, item := range items {
			var cells []string
			for _, cell := range row(item) {
				text := "-"
				if v := reflect.Indirect(reflect.ValueOf(cell)); v.IsValid() {
					text = strings.Join(strings.Fields(fmt.Sprint(v)), " ")
				}
				cells = append(cells, text)
			}
			fmt.Fprintln(aligned, strings.Join(cells, "\t"))
		}
		_ = aligned.Flush() // w is a buffer
	}
}
