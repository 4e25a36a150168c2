package wire

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Messages is an ipc.MessageReader over encapsulated messages. It does not copy them.
type Messages func() ([]byte, error)

// Message parses the next message.
func (next Messages) Message() (*ipc.Message, error) {
	data, err := next()
	if err != nil {
		return nil, err
	}
	return parse(data)
}

const prefix, continuation = 8, 0xFFFFFFFF

func parse(data []byte) (message *ipc.Message, err error) {
	if len(data) < prefix || binary.LittleEndian.Uint32(data) != continuation {
		return nil, errors.New("not an encapsulated Arrow message")
	}
	bodyAt := prefix + int64(binary.LittleEndian.Uint32(data[4:]))
	if bodyAt > int64(len(data)) || bodyAt%8 != 0 {
		return nil, errors.New("an Arrow message is cut short or not aligned")
	}
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("malformed Arrow message: %v", r)
		}
	}()
	verify(data[prefix:bodyAt:bodyAt])
	// The capacity is clipped so that no offset can reach the bytes of an earlier message.
	return ipc.NewMessage(memory.NewBufferBytes(data[prefix:bodyAt:bodyAt]), memory.NewBufferBytes(data[bodyAt:len(data):len(data)])), nil
}

// Retain does nothing: the caller owns the bytes.
func (Messages) Retain() {}

// Release does nothing.
func (Messages) Release() {}
