package events

import "slices"

// Image is one of the job's images. Several events about one add up.
type Image struct {
	Name string `json:"name"`
	// ID is the digest of its configuration.
	ID string `json:"id"`
	// Pods counts those that ran it.
	Pods int `json:"pods"`
}

// AddImages returns the images with more added, each name and ID once.
func AddImages(images []Image, more ...Image) []Image {
	return mergeImages(images, more, func(a, b int) int { return a + b })
}

// imagesOfCommands does not add up the pods of the commands on one cluster, since each counts those that it found there.
func imagesOfCommands(commands []Result) (images []Image) {
	for _, r := range commands {
		images = mergeImages(images, r.Images, func(a, b int) int { return max(a, b) })
	}
	return images
}

func mergeImages(images, more []Image, pods func(a, b int) int) []Image {
	images = slices.Clone(images)
	for _, image := range more {
		if i := slices.IndexFunc(images, func(known Image) bool { return known.Name == image.Name && known.ID == image.ID }); i >= 0 {
			images[i].Pods = pods(images[i].Pods, image.Pods)
		} else {
			images = append(images, image)
		}
	}
	return images
}
