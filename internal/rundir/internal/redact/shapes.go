package redact

import (
	"bytes"
	"strings"
)

// longestShape bounds a secret that is known by its shape only. An 8,192-bit private key fits.
const longestShape = 8 << 10

// shape is a kind of secret that can be told without knowing its value.
type shape struct {
	prefix string
	// match appends what to hide, given that text has the prefix at start.
	match func(spans []span, text []byte, start int) []span
}

func shapes() []shape {
	all := []shape{
		token("AKIA", 16, isUpperOrDigit), // AWS access keys
		token("ASIA", 16, isUpperOrDigit),
		token("IQoJb3JpZ2lu", 40, isBase64), // AWS session tokens
		token("FwoGZXIvYXdz", 40, isBase64),
		token("ya29.", 20, isToken), // Google access tokens, API keys and client secrets
		token("AIza", 35, isToken),
		token("GOCSPX-", 20, isToken),
		token("github_pat_", 30, isToken),
		token("glpat-", 20, isToken), // GitLab
		token("xoxb-", 20, isToken),  // Slack
		token("xoxp-", 20, isToken),
		token("dckr_pat_", 20, isToken), // Docker Hub
		token("npm_", 36, isAlnum),
		token("pypi-AgE", 40, isToken),
		token("hvs.", 24, isToken),     // Vault
		token("sk_live_", 20, isToken), // Stripe
		token("AGE-SECRET-KEY-", 40, isToken),
		token("k8s-aws-v1.", 30, isToken), // EKS
		token("sha256~", 30, isToken),     // OpenShift
		token("eyJhbGciOi", 30, isToken),  // JSON web tokens, as of service accounts
		token("eyJ0eXAiOi", 30, isToken),
		token("eyJraWQiOi", 30, isToken),
		valueAfter("Bearer ", 20),
		valueAfter("Authorization: Basic ", 8),
		valueAfter("AccountKey=", 16), // Azure
		valueAfter("SharedAccessKey=", 16),
		valueAfter("hooks.slack.com/services/", 20),
		valueAfter("client-key-data: ", 20),
		valueAfter(`client-key-data": "`, 20),
		valueAfter(`client-key-data":"`, 20),
		valueAfter("--certificate-key ", 32),
		valueAfter("--certificate-key=", 32),
		{pemBegin, privateKey},
	}
	for _, prefix := range []string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_"} {
		all = append(all, token(prefix, 30, isToken))
	}
	return all
}

// token is a prefix and at least minimum further bytes of a class. An AWS key
// has no more than that, which tells it from a stretch of base64 or base32.
func token(prefix string, minimum int, class func(byte) bool) shape {
	fixed := prefix == "AKIA" || prefix == "ASIA" || prefix == "AIza"
	return shape{prefix, func(spans []span, text []byte, start int) []span {
		body := start + len(prefix)
		if fixed {
			end := body + minimum
			if end > len(text) || skip(text[:end], body, class) < end ||
				start > 0 && isAlnum(text[start-1]) || end < len(text) && isAlnum(text[end]) {
				return spans
			}
			return append(spans, span{start, end})
		}
		if end := skip(text, body, class); end-body >= minimum {
			return append(spans, span{start, end})
		}
		return spans
	}}
}

// valueAfter is the word that follows a label.
func valueAfter(label string, minimum int) shape {
	return shape{label, func(spans []span, text []byte, start int) []span {
		start += len(label)
		if end := skip(text, start, func(c byte) bool { return isToken(c) || isBase64(c) }); end-start >= minimum {
			return append(spans, span{start, end})
		}
		return spans
	}}
}

const pemBegin, pemEnd = "-----BEGIN ", "-----END "

// privateKey hides the body of a PEM key line by line, whether its line ends
// are real or escaped, and stops at the first line that is not base64.
func privateKey(spans []span, text []byte, start int) []span {
	const title = "PRIVATE KEY-----"
	at := bytes.Index(text[start:min(len(text), start+48)], []byte(title))
	if at < 0 {
		return spans
	}
	for at += start + len(title); ; {
		at = skip(text, at, func(c byte) bool { return strings.IndexByte(" \t\r\n", c) >= 0 })
		escaped := skip(text, at, func(c byte) bool { return c == '\\' })
		if escaped > at && escaped < len(text) && strings.IndexByte("rn", text[escaped]) >= 0 {
			at = escaped + 1
			continue
		}
		end := skip(text, at, isBase64)
		const fullLine = 64
		if end == at ||
			end-at < fullLine && end < len(text) && strings.IndexByte("\r\n\\", text[end]) < 0 &&
				!bytes.HasPrefix(text[end:], []byte(" "+pemEnd)) {
			return spans
		}
		spans, at = append(spans, span{at, end}), end
	}
}

// joinTokens finds bootstrap tokens: six and sixteen lower-case letters or digits around a dot.
func joinTokens(text []byte) (spans []span) {
	for dot := 0; ; dot++ {
		next := bytes.IndexByte(text[dot:], '.')
		if next < 0 {
			return spans
		}
		dot += next
		start, end := dot-6, dot+17
		if start < 0 || end > len(text) || skip(text[:end], dot+1, isLowerOrDigit) < end || skip(text, start, isLowerOrDigit) < dot {
			continue
		}
		escapedBreak := start > 1 && text[start-2] == '\\'
		if start > 0 && isToken(text[start-1]) && !escapedBreak || end < len(text) && isAlnum(text[end]) {
			continue
		}
		// An Event is named after its object and the time in hex, and a dotted name has no digits.
		event := text[dot+1] == '1' && len(bytes.Trim(text[dot+1:end], "0123456789abcdef")) == 0
		before := text[max(0, start-16):start]
		labelled := bytes.Contains(bytes.ToLower(before[bytes.LastIndexByte(before, '\n')+1:]), []byte("token"))
		if labelled || !event && bytes.ContainsAny(text[start:end], "0123456789") {
			spans = append(spans, span{start, end})
		}
	}
}

// skip returns the index of the first byte from at on that is not of the class.
func skip(text []byte, at int, class func(byte) bool) int {
	for at < len(text) && class(text[at]) {
		at++
	}
	return at
}

func isUpperOrDigit(c byte) bool { return 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' }
func isLowerOrDigit(c byte) bool { return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' }
func isAlnum(c byte) bool        { return isLowerOrDigit(c) || isUpperOrDigit(c) }
func isBase64(c byte) bool       { return isAlnum(c) || c == '+' || c == '/' || c == '=' }
func isToken(c byte) bool        { return isAlnum(c) || c == '-' || c == '_' || c == '.' }
