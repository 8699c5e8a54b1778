package fakecloud

import (
	"bytes"
	"compress/gzip"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/hex"
	"io"
	"regexp"
	"strconv"
	"time"
)

var (
	sealedScript = regexp.MustCompile(`(?s)<<'SEALED'[^\n]*\n(.*?)\nSEALED\n`)
	poweroffTime = regexp.MustCompile(`EPOCHSECONDS >= (\d+)\b.*systemctl poweroff`)
)

// Unseal returns the script that an instance's user data would run, given its tags.
// If the data is sealed and no tag holds the key, it returns the data as it is.
func Unseal(userData string, tags map[string]string) string {
	match := sealedScript.FindStringSubmatch(userData)
	key, _ := hex.DecodeString(regexp.MustCompile(`[0-9a-f]{64}`).FindString(tags["kubetest-boot-key"]))
	block, err := aes.NewCipher(key)
	if match == nil || err != nil {
		return userData
	}
	packed, _ := base64.StdEncoding.DecodeString(match[1])
	cipher.NewCTR(block, make([]byte, aes.BlockSize)).XORKeyStream(packed, packed)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return userData
	}
	script, _ := io.ReadAll(reader)
	return string(script)
}

func (t *thing) userData() string {
	data, _ := base64.StdEncoding.DecodeString(t.made.Get("UserData"))
	return string(data)
}

func (a *AWS) Machines() (machines []Machine) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, t := range a.all("i") {
		if t.state == "terminated" {
			continue
		}
		m := Machine{
			Name: t.tags["Name"], Address: t.attrs["address"], Metadata: Unseal(t.userData(), t.tags),
			Privileged: t.made.Has("IamInstanceProfile.Name"),
		}
		m.DiskGB, _ = strconv.Atoi(t.made.Get("BlockDeviceMapping.1.Ebs.VolumeSize"))
		match := poweroffTime.FindStringSubmatch(t.userData())
		if match != nil && t.made.Get("InstanceInitiatedShutdownBehavior") == "terminate" {
			seconds, _ := strconv.ParseInt(match[1], 10, 64)
			m.Ends = time.Unix(seconds, 0)
		}
		machines = append(machines, m)
	}
	return machines
}
