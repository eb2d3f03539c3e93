package main

var sink int

func weigh(amount int) {
	sink = sink*31 + amount
}

func main() {
	weigh(sink)
	println(sink)
}
