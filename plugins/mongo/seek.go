package main

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rivet-export/rivet/plugins/mongo/internal/extjson"
	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/fail"
)

// byID is the _id index, its order, and the projection that it covers.
var byID = bson.D{{Key: idColumn, Value: 1}}

func (s *source) Seek(ctx context.Context, q sdk.Query, offset int64, descending bool) (values []string, err error) {
	err = s.within(ctx, q, func(c *call) error {
		filters, err := c.filters(q.Ranges)
		if err != nil {
			return err
		}
		if descending {
			slices.Reverse(filters)
		}
		for i, filter := range filters {
			id, err := c.idAt(filter, offset, descending)
			if !id.IsZero() {
				values = []string{encodeID(id)}
			}
			if values != nil || err != nil || i == len(filters)-1 {
				return err
			}
			skipped, err := c.count(filter)
			if err != nil {
				return err
			}
			// Inserts since idAt may have made the count larger than the offset.
			offset = max(offset-skipped, 0)
		}
		return nil
	})
	return values, err
}

// idAt is the _id of the match at offset, or zero.
func (c *call) idAt(filter bson.D, offset int64, descending bool) (id bson.RawValue, err error) {
	order := byID
	if descending {
		order = bson.D{{Key: idColumn, Value: -1}}
	}
	err = c.request(func(ctx context.Context) error {
		document, err := c.collection.FindOne(ctx, filter, options.FindOne().SetHint(byID).SetSort(order).SetProjection(byID).SetSkip(offset)).Raw()
		if errors.Is(err, mongo.ErrNoDocuments) {
			return nil
		}
		id = document.Lookup(idColumn)
		return err
	})
	return id, err
}

func (s *source) Count(ctx context.Context, q sdk.Query) (rows int64, err error) {
	err = s.within(ctx, q, func(c *call) error {
		filters, err := c.filters(q.Ranges)
		if err == nil {
			rows, err = c.count(filters...)
		}
		return err
	})
	return rows, err
}

func (c *call) count(filters ...bson.D) (total int64, err error) {
	for _, filter := range filters {
		err := c.request(func(ctx context.Context) error {
			rows, err := c.collection.CountDocuments(ctx, filter)
			total += rows
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	return total, nil
}

const rawPrefix = "bson:"

// encodeID spells a bound as canonical Extended JSON or, if that would alter it, as hex BSON.
func encodeID(id bson.RawValue) string {
	text, flaws, err := extjson.Append(nil, id.Type, id.Value, true)
	if err == nil && flaws == 0 {
		if again, err := decodeID([]string{string(text)}); err == nil && again.Equal(id) {
			return string(text)
		}
	}
	return rawPrefix + hex.EncodeToString(append([]byte{byte(id.Type)}, id.Value...))
}

func decodeID(values []string) (id bson.RawValue, err error) {
	text := strings.Join(values, ",")
	if digits, raw := strings.CutPrefix(text, rawPrefix); raw {
		if b, err := hex.DecodeString(digits); err == nil && len(b) > 0 {
			id = bson.RawValue{Type: bson.Type(b[0]), Value: b[1:]}
		}
	} else if document := (bson.Raw{}); bson.UnmarshalExtJSON([]byte(`{"id":`+text+"}"), true, &document) == nil {
		id = document.Lookup("id")
	}
	if id.Validate() != nil {
		return id, fail.Permanent.Errorf("the stored position %q is not an _id", text).WithRemedy("start over with `rivet state reset`")
	}
	return id, nil
}
