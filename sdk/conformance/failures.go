package conformance

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rivet-export/rivet/sdk/fail"
)

func hasClass(err error, want fail.Class) error {
	names := map[fail.Class]string{fail.Permanent: "permanent", fail.Transient: "transient"}
	switch code := fail.CodeOf(err); {
	case err == nil:
		return fmt.Errorf("want a %s error, and got none", names[want])
	case fail.ClassOf(err) != want || strings.HasPrefix(code, "RIVET_PLUGIN_"):
		return fmt.Errorf("want a %s error from the source, and got one of class %d: %w", names[want], fail.ClassOf(err), err)
	}
	return nil
}

// try describes and reads the relation.
func (p *session) try(ctx context.Context) (err error) {
	q := p.q
	if q.Schema, err = p.Describe(ctx, q); err == nil {
		_, err = p.rows(ctx, q)
	}
	return err
}

func checkFailing(ctx context.Context, s *subject) error {
	if s.Failing == nil {
		return missing("failing relation")
	}
	p, err := s.connect(ctx, *s.Failing)
	if err != nil {
		return err
	}
	// The second try shows that the first left the plugin as it was.
	for range 2 {
		if err := hasClass(p.try(ctx), fail.Permanent); err != nil {
			return err
		}
	}
	return nil
}

func checkRejected(ctx context.Context, s *subject) error {
	if s.Rejected == nil {
		return missing("rejected source")
	}
	return s.failsToOpen(ctx, *s.Rejected, fail.Permanent)
}

func checkUnreachable(ctx context.Context, s *subject) error {
	if s.Unreachable == nil {
		return missing("unreachable source")
	}
	return s.failsToOpen(ctx, *s.Unreachable, fail.Transient)
}

func (s *subject) failsToOpen(ctx context.Context, source Source, class fail.Class) error {
	plugin, err := s.launch(ctx)
	if err != nil {
		return err
	}
	_, err = open(ctx, plugin, source)
	if err := hasClass(err, class); err != nil {
		return err
	}
	if _, err := open(ctx, plugin, s.Source); err != nil {
		return fmt.Errorf("after a failed Open, the good source did not open: %w", err)
	}
	return nil
}

func checkSecrets(ctx context.Context, s *subject) error {
	if len(s.Secrets) == 0 {
		return missing("secrets")
	}
	var said []string
	for _, source := range []*Source{&s.Source, s.Rejected, s.Unreachable} {
		if source == nil {
			continue
		}
		plugin, err := s.launch(ctx)
		if err != nil {
			return err
		}
		said = append(said, fmt.Sprint(open(ctx, plugin, *source)))
	}
	if s.Failing != nil {
		p, err := s.connect(ctx, *s.Failing)
		if err != nil {
			return err
		}
		said = append(said, fmt.Sprint(p.try(ctx)))
	}
	for _, text := range said {
		if s.mask(text) != text {
			return fmt.Errorf("the plugin gave away a secret: %s", text)
		}
	}
	return nil
}

func checkTimeout(ctx context.Context, s *subject) error {
	if s.Slow == nil || !s.Slow.TimesOut {
		return missing("slow relation that times out")
	}
	p, err := s.describe(ctx, s.Slow.Relation)
	if err != nil {
		return err
	}
	q := p.q
	q.StatementTimeout = 200 * time.Millisecond
	limited, cancel := context.WithTimeoutCause(ctx, patience, errors.New("the statement timeout was ignored"))
	defer cancel()
	if _, err = p.rows(limited, q); fail.CodeOf(err) != "RIVET_SOURCE_STATEMENT_TIMEOUT" {
		return errors.Join(errors.New("want the code RIVET_SOURCE_STATEMENT_TIMEOUT"), err)
	}
	if err := hasClass(err, fail.Permanent); err != nil {
		return err
	}
	return s.awaitRunning(ctx, false)
}
