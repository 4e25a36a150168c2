package tdstest

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"net"
	"strconv"
)

type session struct {
	link
	server    *Server
	id        int64
	isolation string
	encrypted bool
}

type message struct {
	ctx  context.Context
	kind byte
	body scanner
}

func (s *Server) serve(conn net.Conn) {
	defer conn.Close()
	c := &session{link: link{Conn: conn, packetSize: 4096}, server: s}
	s.mu.Lock()
	s.sessions++
	c.id = 50 + s.sessions
	offered := s.script.TLS
	s.mu.Unlock()
	if !c.prelogin(offered) || !c.login() {
		return
	}
	messages := make(chan message, 2)
	go c.listen(messages)
	for m := range messages {
		if m.kind == attentionPacket {
			s.mu.Lock()
			s.attentions++
			s.mu.Unlock()
			c.end(done(doneToken, doneAttention))
			continue
		}
		m.body.take(int(le.Uint32(m.body))) // ALL_HEADERS
		switch m.kind {
		case transactionPacket:
			c.transaction(m.body)
		case batchPacket:
			c.answer(m.ctx, fromUTF16(m.body), nil)
		case rpcPacket:
			sql, params := readExecuteSQL(m.body)
			c.answer(m.ctx, sql, params)
		}
	}
}

// listen cancels a request when the next message comes, which can only be an attention.
func (c *session) listen(messages chan<- message) {
	defer close(messages)
	kind, body, err := c.receive()
	for err == nil {
		ctx, cancel := context.WithCancel(context.Background())
		messages <- message{ctx, kind, body}
		kind, body, err = c.receive()
		cancel()
	}
}

func (c *session) prelogin(offered *tls.Config) bool {
	const encryptionOption, lastOption, encryptOn, notSupported = 1, 0xFF, 1, 2
	_, request, err := c.receive()
	if err != nil {
		return false
	}
	answer := byte(notSupported)
	for option := request; option[0] != lastOption; option = option[5:] {
		if option[0] == encryptionOption && offered != nil && request[binary.BigEndian.Uint16(option[1:])] == encryptOn {
			answer = encryptOn
		}
	}
	c.end([]byte{0, 0, 11, 0, 6, encryptionOption, 0, 17, 0, 1, lastOption, 16, 0, 0, 0, 0, 0, answer})
	if c.encrypted = answer == encryptOn; !c.encrypted {
		return true
	}
	carrier := &handshake{link: c.link}
	secure := tls.Server(carrier, offered)
	err = secure.Handshake()
	c.Conn, carrier.done = secure, true
	return err == nil
}

func (c *session) login() bool {
	const packetSizeAt, userAt, passwordAt, databaseAt, packetSizeChange = 8, 40, 44, 68, 4
	_, login, err := c.receive()
	if err != nil {
		return false
	}
	field := func(at int) []byte { return login[le.Uint16(login[at:]):][:2*le.Uint16(login[at+2:])] }
	password := field(passwordAt)
	for i, b := range password {
		b ^= 0xA5
		password[i] = b<<4 | b>>4
	}
	user, database := fromUTF16(field(userAt)), fromUTF16(field(databaseAt))
	accepted := user == User && fromUTF16(password) == Password
	if accepted && database != Database {
		accepted = false
		c.send((&Error{4060, `Cannot open database "` + database + `" requested by the login.`}).token())
	}
	if !accepted {
		c.end(append((&Error{18456, "Login failed for user '" + user + "'."}).token(), done(doneToken, doneError)...))
		return false
	}
	size := int(le.Uint32(login[packetSizeAt:]))
	c.send(sized(loginAckToken, append(appendString([]byte{1, 0x74, 0, 0, 4}, "tdstest", 1), 16, 0, 0, 0)))
	c.send(sized(envChangeToken, appendString(appendString([]byte{packetSizeChange}, strconv.Itoa(size), 1), "4096", 1)))
	c.end(done(doneToken, 0))
	c.packetSize = size
	return true
}

func (c *session) transaction(request scanner) {
	const begin, rollback = 5, 8
	switch kind := request.uint(2); kind {
	case begin:
		c.isolation = [...]string{"unchanged", "READ UNCOMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE", "SNAPSHOT"}[request[0]]
		c.send(sized(envChangeToken, append(appendUint([]byte{8, 8}, uint64(c.id), 8), 0)))
	case rollback:
		c.rollBack()
	default:
		c.server.t.Errorf("the client sent the transaction request %d", kind)
	}
	c.end(done(doneToken, 0))
}

func (c *session) rollBack() {
	c.isolation = ""
	c.send(sized(envChangeToken, appendUint([]byte{10, 0, 8}, uint64(c.id), 8)))
}

// answer answers an SQL batch, or with params a call of sp_executesql.
func (c *session) answer(ctx context.Context, sql string, params map[string]parameter) {
	const deadlock = 1205
	script, fault := c.record(Request{SQL: sql, Isolation: c.isolation, Encrypted: c.encrypted})
	c.budget = fault.Bytes
	refusal := try(func() {
		c.sendRows(ctx, c.resultOf(&scope{ctx: ctx, script: script, params: params}, sql), fault)
	})
	if ctx.Err() != nil {
		return // the answer to the attention ends this reply
	}
	var status byte
	if refusal != nil {
		status = doneError
		c.send(refusal.token())
		switch refusal.Number {
		case deadlock:
			c.rollBack()
		case unscriptedNumber:
			c.server.t.Errorf("%s, in: %s", refusal.Message, sql)
		}
	}
	if params == nil {
		c.end(done(doneToken, status))
	} else {
		c.end(append(done(doneInProcToken, status|doneMore), done(doneProcToken, status)...))
	}
}

func (c *session) record(r Request) (Script, Fault) {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r)
	if s.script.Fault != nil {
		if fault := s.script.Fault(r); fault != nil {
			return s.script, *fault
		}
	}
	return s.script, Fault{}
}

func (c *session) sendRows(ctx context.Context, result relation, fault Fault) {
	if result.columns != nil {
		c.send(columnsOf(result.columns))
		var encoded []byte
		for row := range result.rows {
			if fault.Rows--; ctx.Err() != nil || fault.Error != nil && fault.Rows < 0 {
				break
			}
			encoded = appendRow(encoded[:0], result.columns, row)
			c.send(encoded)
		}
	}
	if fault.Error != nil {
		panic(fault.Error)
	}
}
