//go:build exercise

// Exercise 2. Edit exercise.go; the README has the task.
package main

import "example.com/bonuslab/workshop/exercises"

func main() { exercises.LastPlace(handle) }
