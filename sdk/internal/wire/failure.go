package wire

import (
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

// Status turns a plugin's error into a gRPC status that keeps its class.
func Status(err error) error {
	if err == nil {
		return nil
	}
	// Protobuf refuses a string that is not UTF-8, which would lose the class.
	message := strings.ToValidUTF8(err.Error(), "\uFFFD")
	failure := &pluginv1.Failure{Class: pluginv1.FailureClass(fail.ClassOf(err)), Code: fail.CodeOf(err), Message: message}
	if e, ok := errors.AsType[*fail.Error](err); ok && e.Remedy != "" {
		if cause, cut := strings.CutSuffix(message, "; "+e.Remedy); cut {
			failure.Message, failure.Remedy = cause, e.Remedy
		}
	}
	detailed, detailErr := status.New(codes.Unknown, "see the Failure detail").WithDetails(failure)
	if detailErr != nil {
		return err
	}
	return detailed.Err()
}

// Failure is the detail of a status that Status made, or nil.
func Failure(err error) *pluginv1.Failure {
	for _, detail := range status.Convert(err).Details() {
		if failure, ok := detail.(*pluginv1.Failure); ok {
			return failure
		}
	}
	return nil
}
