package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/rivet-export/rivet/host/config/strictyaml"
	"github.com/rivet-export/rivet/host/plugins/release"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

// findPlugin asks for the spec of source.type, and takes the plugin's own block out of the tree.
func (b block) findPlugin(o Options) (settings *strictyaml.Node, err error) {
	kind := b.node.Child("type")
	if kind == nil || kind.Kind != strictyaml.Scalar {
		return nil, nil
	}
	if !release.IsName(kind.Text) {
		return nil, kind.Errorf("source.type is not a plugin's name").WithRemedy("write a name like postgres, of letters, digits, - and _")
	}
	settings = b.node.Take(kind.Text)
	if b.offline {
		return settings, nil
	}
	if b.spec, err = o.Spec(kind.Text, b.pinnedVersion(kind.Text)); err != nil {
		if e, ok := errors.AsType[*fail.Error](err); ok {
			return nil, e.Class.Errorf("%s: %w", kind.Place, err).WithCode(e.Code)
		}
		return nil, kind.Errorf("%w", err)
	}
	if b.spec.GetSource() == nil {
		return nil, kind.Errorf("the %s plugin is not a source", kind.Text).WithRemedy("name a source plugin, like postgres")
	}
	for _, setting := range b.spec.Settings {
		if n := b.node.Child(setting.Name); n != nil && !slices.Contains(strictyaml.KeysOf[sourceKeys](), n.Key) {
			return nil, n.Errorf("key %q is in the wrong place", n.Key).WithRemedy("put it under source.%s:", kind.Text)
		}
	}
	return settings, nil
}

func (b block) source(k sourceKeys, settings *strictyaml.Node) Source {
	s := Source{Type: k.Type, Settings: []byte("{}")}
	// Offline, the type may be an undefined variable.
	if k.Type == "" && (!b.offline || b.node.Child("type") == nil) {
		b.refuse("type", "source has no type").WithRemedy("add one, like type: postgres")
	}
	s.Connection = b.connection(k)
	if !b.offline {
		s.Settings, s.Secrets = b.settings(k.Type, settings)
	}
	s.Secrets = append(s.Secrets, s.Connection.GetPassword())
	s.Secrets = append(s.Secrets, urlSecrets(s.Connection.GetUrl())...)
	s.Secrets = slices.DeleteFunc(s.Secrets, func(secret string) bool { return secret == "" })
	slices.SortFunc(s.Secrets, func(x, y string) int { return cmp.Or(len(y)-len(x), cmp.Compare(x, y)) })
	s.Secrets = slices.Compact(s.Secrets)
	return s
}

// settings checks the plugin's own block, which may be nil, against its spec.
func (b block) settings(plugin string, n *strictyaml.Node) (object []byte, secrets []string) {
	var names []string
	for _, setting := range b.spec.GetSettings() {
		names = append(names, setting.Name)
	}
	if n.IsSet() {
		b.record(strictyaml.CheckKeys(n, names))
	}
	values := map[string]any{}
	for _, setting := range b.spec.GetSettings() {
		child := n.Child(setting.Name)
		if !child.IsSet() {
			if setting.Required {
				b.record(cmp.Or(child, n, b.node).Errorf("the %s source needs the setting %s", plugin, setting.Name).
					WithRemedy("add it under source.%s:", plugin))
			}
			continue
		}
		values[setting.Name] = b.settingValue(child, setting.Type)
		scalars := []*strictyaml.Node{child}
		if child.Kind == strictyaml.List {
			scalars = child.Children
		}
		for _, scalar := range scalars {
			if len(setting.Choices) > 0 && !slices.Contains(setting.Choices, scalar.Text) {
				b.record(scalar.Errorf("source.%s.%s has an unknown value", plugin, setting.Name).
					WithRemedy("%s", strictyaml.Suggest(scalar.Text, setting.Choices)))
			}
			if setting.Secret {
				secrets = append(secrets, scalar.Text)
			}
		}
	}
	object, err := json.Marshal(values)
	b.record(err)
	return object, secrets
}

func (b block) settingValue(n *strictyaml.Node, kind pluginv1.SettingType) (value any) {
	switch kind {
	case pluginv1.SettingType_SETTING_TYPE_STRING:
		if n.Kind == strictyaml.Scalar {
			// A plugin may give empty text, or a lone space, a meaning.
			return n.Text
		}
		value = new(string)
	case pluginv1.SettingType_SETTING_TYPE_INT:
		value = new(int64)
	case pluginv1.SettingType_SETTING_TYPE_FLOAT:
		value = new(float64)
	case pluginv1.SettingType_SETTING_TYPE_BOOL:
		value = new(bool)
	case pluginv1.SettingType_SETTING_TYPE_STRING_LIST:
		value = new([]string)
	default:
		b.record(n.Errorf("the plugin gives %s a type that this Rivet does not know", n.Key).WithRemedy("upgrade Rivet"))
		return nil
	}
	b.record(strictyaml.Decode(n, value))
	return value
}
